"""The losses that set a row's class against its rivals, solved by a tournament of teams."""
