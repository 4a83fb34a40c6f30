"""Why a row is declined, whether or not anyone can change that."""
