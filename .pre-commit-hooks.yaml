- id: dedupe-lab-duplicates
  name: Duplicate Cucumber scenarios
  description: Fails when a scenario repeats another.
  entry: dedupe-lab duplicates --check --no-advice
  language: python
  files: \.feature(\.md)?$
  # A changed scenario may repeat one in any other file, so the whole suite is read.
  pass_filenames: false
  args: [features]
