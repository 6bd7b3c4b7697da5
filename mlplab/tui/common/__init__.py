"""What several features share: dialogs, the key bar, actions, charts and the input queue."""

# The style class that a screen has from each width on.
WIDTH_CLASSES = [(0, "-narrow"), (110, "-medium"), (160, "-wide")]
