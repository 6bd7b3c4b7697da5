"""Dialogs that search for better settings, such as fix and find-lr."""
