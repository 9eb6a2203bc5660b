"""From a manifest, and rules or lists, to trials; and their scores from other toolkits."""
