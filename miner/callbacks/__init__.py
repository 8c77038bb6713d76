"""Mining inside other libraries' trainers. Each module imports its library, which is an optional extra."""
