"""Products: their columns, and how their terms resolve to legs."""

from riskcl.kernels.device import cache
from riskcl.market import calendars

calendars.holiday_store = cache  # `market` may not import the caches
