"""One function for each kind of chart: see `calibrant.result.Chart`."""
