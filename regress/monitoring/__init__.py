"""The view metrics, the order of status, and the files for Prometheus."""
