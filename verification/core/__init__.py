"""What every task shares: candidates, verdicts, the driver, timing, options and the PAC bound."""
