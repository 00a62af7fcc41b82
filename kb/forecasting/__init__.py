"""Forecasts of many series on one calendar: reading a panel, its forecasters, their blend and their ranges."""
