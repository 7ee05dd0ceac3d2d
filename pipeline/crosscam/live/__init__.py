"""A site that names tracks as they come: its session, its events, and what keeps it going for weeks."""
