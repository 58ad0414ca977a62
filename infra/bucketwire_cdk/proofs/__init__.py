"""What synth proves. Pure functions over plain data: `bucketwire_cdk.plan` feeds them."""
