site_name: xcdask
site_description: Exact linear multi-class SVMs for very many classes, out of core, on Dask
use_directory_urls: false # so that the pages open from a folder, with no server

nav:
  - Home: index.md
  - getting-started.md
  - Guide:
      - tables.md
      - answers.md
      - codes.md
      - label-sets.md
      - models.md
      - tuning.md
      - data.md
      - clusters.md
      - watching.md
      - metrics.md
      - plots.md
      - theory.md
      - command-line.md
  - Reference:
      - api.md
      - formats.md
      - benchmarks.md
      - comparison.md
      - architecture.md

theme:
  name: material
  font: false # which would come from the internet
  features: [content.code.copy, navigation.sections]

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            force_inspection: true # an estimator's signature is made when it is imported
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: true
            show_source: false
