"""From profiles and maps to targets: CFAR, angles and point tables."""
