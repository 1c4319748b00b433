"""Git, work trees and the sandbox."""
