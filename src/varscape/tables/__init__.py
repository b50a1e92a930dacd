"""The one reader of users' tables, and what their cells mean."""
