"""What several features share: dialogs, the key bar, actions, charts and the input queue."""
