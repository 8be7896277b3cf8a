"""Labelled data, metrics, sweeps, calibration and plots."""
