"""Each kind of leg's layout on a device, and the launches that price it."""
