"""Generate chips with the bundled model: python examples/generate.py"""

import torch

import prisar

pipe = prisar.PriSARPipeline.from_pretrained(prisar.bundled("mstar"))
prompt = "SAR image, T72, X-band, 0.3m resolution, HH polarization, azimuth 35 degree"
out = pipe(prompt, num_images_per_prompt=4, generator=torch.Generator().manual_seed(0))
for index, image in enumerate(out.images):
    image.save(f"t72-{index}.png")
print(f"Wrote t72-0.png to t72-3.png, from a prior of {len(out.priors[0].cloud.energy)} echoes")
