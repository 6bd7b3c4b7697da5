"""The main screen. It opens the other features, which never import it."""
