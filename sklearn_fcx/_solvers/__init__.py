"""From the generator's draws to the answers. No pandas, and no torch."""
