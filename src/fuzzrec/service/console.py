"""The routes that only the owner's console needs."""

from fastapi import APIRouter

router = APIRouter()
