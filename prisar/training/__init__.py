"""One loop and one augmentation, for generators and recognisers."""
