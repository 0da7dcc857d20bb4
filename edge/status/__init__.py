"""What the running line shows to the console, MQTT and the metrics."""
