// Streamlit tells only its own root whether the theme is light or dark. Dialogs sit outside it, and need to know too.
function shareTheme() {
  document.body.style.colorScheme = getComputedStyle(document.querySelector(".stApp")).colorScheme;
}

