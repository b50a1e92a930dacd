"""Tables, datasets and their readers."""
