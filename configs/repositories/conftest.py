collect_ignore_glob = ["*"]  # These tests grade agents. They are none of puzzletune's own.
