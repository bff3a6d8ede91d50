"""From frames to stored nowcasts."""
