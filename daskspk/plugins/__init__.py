"""Users' own enhancers and embedders: finding their code, and running it on a worker."""
