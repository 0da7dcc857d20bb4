"""The standard bundle: the starter's detector and grade model beside a vision-language encoder."""
