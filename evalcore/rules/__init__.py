"""Pure decisions in the business's words. The time, the seed and the policy are arguments."""
