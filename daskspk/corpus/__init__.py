"""From any layout to one manifest, and from the manifest to a protocol."""
