"""The largest inputs accepted. Past these, Stridecast refuses at once."""

FRAME_PIXELS = 8192 * 4320
PEOPLE_PER_FRAME = 5_000
TABLE_BYTES = 2 * 1024**3
SETTINGS_BYTES = 1024**2
FRAME_NUMBER = 100_000_000
FPS_RANGE = (0.1, 1000.0)
COORDINATE = 1e8  # metres or pixels; survey coordinates stay below a tenth of this
