import tomlkit

settings = tomlkit.parse("gain = 1.5\noffset = -0.25\n")
for key in ("gain", "offset"):
    settings[key] *= 2
saved = tomlkit.dumps(settings)
assert tomlkit.parse(saved) == {"gain": 3.0, "offset": -0.5}, saved
