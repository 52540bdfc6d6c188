//! What a person says or does is never lost, and a refusal does nothing.
