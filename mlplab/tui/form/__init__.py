"""The form that edits the settings, with undo, and saving it as a preset."""
