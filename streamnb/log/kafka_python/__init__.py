"""The log on Kafka, through kafka-python 3.0.

Its public calls can wait for ever, lose a group join, and refuse null values, so several modules
here reach below them. Each says why. That is the reason for the upper bound on its version.
"""
