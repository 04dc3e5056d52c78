"""Time the page in Chromium, from a user's action until the new picture has loaded: python benchmarks/page.py"""

import shutil

import numpy as np
from playwright.sync_api import sync_playwright

from prisar.web.server import serving

# Timed in the page, so that the driver's own delays are left out.
TIME_UNTIL_SHOWN = """async ([selector, azimuth]) => {
    const picture = () => document.querySelector(selector), before = picture().src, start = performance.now();
    const slider = document.querySelector('input[aria-label^="range slider for Azimuth"]');
    if (azimuth === null) [...document.querySelectorAll("button")].find(b => b.innerText === "Generate chips").click();
    else { slider.value = azimuth; slider.dispatchEvent(new Event("input", {bubbles: true})); }
    while (!picture() || picture().src === before || !picture().complete) await new Promise(r => setTimeout(r, 4));
    return (performance.now() - start) / 1000;
}"""

with serving() as app, sync_playwright() as playwright:
    flags = ["--disable-background-networking", "--disable-component-update", "--enable-unsafe-swiftshader"]
    page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
    page.goto(app.local_url)
    page.wait_for_selector("#chips img")
    times_s = {"slider to prior": [], "click to chip": []}
    for azimuth_deg in np.random.default_rng(0).permutation(np.arange(40, 360))[:15].tolist():
        for title, arguments in zip(times_s, (["#prior img", azimuth_deg], ["#chips img", None]), strict=True):
            page.wait_for_timeout(2000)
            times_s[title].append(page.evaluate(TIME_UNTIL_SHOWN, arguments))
    for title, values in times_s.items():
        print(f"{title}: median {np.median(values):.3f} s ({min(values):.3f} to {max(values):.3f})")
