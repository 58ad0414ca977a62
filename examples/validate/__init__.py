"""Good uploads go on, and bad ones go to quarantine beside a report."""
