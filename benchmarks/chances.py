"""What probabilities add to optical flow on a 640 x 710 composite: to make, store and write."""

import sys
from dataclasses import replace

from benchmarks.optical_flow import LEAD_STEPS, first_hour
from benchmarks.timing import best_times_s, report_speedup
from models.extrapolation import OpticalFlow
from models.run import make_forecast
from rainfront.chances.neighbourhood import neighbourhood_chances
from rainfront.products.netcdf import forecast_bytes
from rainfront.storage.packing import pack_chunks


def main() -> int:
    past = first_hour()
    forecast = make_forecast(OpticalFlow.name, past, LEAD_STEPS)
    frames, plain = forecast.frames, replace(forecast, chances=None)
    making = {
        "neighbourhood": lambda: neighbourhood_chances(frames),
        "optical flow itself": lambda: OpticalFlow().predict(past, LEAD_STEPS),
    }
    writing = {
        "with probabilities": lambda: forecast_bytes(forecast),
        "rates alone": lambda: forecast_bytes(plain),
    }
    reached = [
        report_speedup("Probabilities", best_times_s(making), target=1.5),
        report_speedup("NetCDF", best_times_s(writing, 3), target=0.7),
    ]
    for name, each in (("with probabilities", forecast), ("rates alone", plain)):
        chunks = pack_chunks(frames.rates_mm_h, each.chances)
        stored_mb = sum(len(chunk.packed) + len(chunk.chances or b"") for chunk in chunks) / 1e6
        print(f"{name}: {stored_mb:.2f} MB stored, {len(forecast_bytes(each)) / 1e6:.2f} MB NetCDF")
    return 0 if all(reached) else 1


if __name__ == "__main__":
    sys.exit(main())
