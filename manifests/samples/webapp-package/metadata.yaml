name: webapp
version: 0.1.0
minKubeVersion: 1.30.0
briefDescription: The WebApp controller, as a package
