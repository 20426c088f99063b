"""Raw frames to range profiles and maps."""
