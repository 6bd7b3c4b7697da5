"""The playground screen, and the dialogs that open over it."""
