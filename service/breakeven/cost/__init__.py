"""Safe rates and prices in; fleet, cost lines and break-even out."""
