"""What each command shows, as `Table`s that any format can print."""
