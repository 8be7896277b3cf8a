"""Readers that turn files, frames and Firestore documents into records."""
