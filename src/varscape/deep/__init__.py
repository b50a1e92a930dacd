"""Networks, replay, online agents and their compiled loop."""
