-- A function's body takes `;` comments; `#` is for the YAML around it.
vim.bo.commentstring = '; %s'
vim.bo.comments = ':;,:#'
vim.bo.expandtab = true
vim.b.undo_ftplugin = 'setlocal commentstring< comments< expandtab<'
