"""The whole programs. They have a folder to themselves, since it goes on their sys.path."""
