"""Who a user is: signing in, single sign-on, lock-out, tokens, rate limits and profiles."""
