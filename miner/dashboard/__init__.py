"""The dashboard: reads runs and sends commands. It never imports torch."""
