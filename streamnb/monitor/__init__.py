"""The dashboard, the Prometheus series and the drift alerts, all made from the topics."""
