"""Charts as SVG or PDF, fit to print. Import these modules late, as they load matplotlib."""
