"""The errors that streamnb raises on purpose. Each message is written for the user."""


class StreamnbError(Exception):
    """A problem that the user can put right. The command line shows it without a traceback."""


class SettingsError(StreamnbError, ValueError):
    """A setting is invalid, or disagrees with the stored model."""


class InputError(StreamnbError, ValueError):
    """A row, label, weight or file cannot be used."""


class ModelFormatError(StreamnbError, ValueError):
    """A stored model is damaged, or was written by a newer release."""
