"""The search of the Auto models: its spaces, its trials and its two back ends."""
