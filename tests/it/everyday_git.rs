//! A person does everyday git, at random, beside loops that merge.
